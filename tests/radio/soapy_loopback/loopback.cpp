// A SoapySDR radio whose air is a file: one end appends samples, and the other follows them.
//
// Arguments: air=FILE; calls=FILE, which logs every setting; buffer=N, the samples sent at once;
// mtu=N, what it reports. Like a Pluto or a HackRF, it holds samples back until a buffer is full.

#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>

#include <chrono>
#include <cmath>
#include <complex>
#include <fstream>
#include <thread>

namespace {

using namespace SoapySDR;
using Sample = std::complex<float>;

class Loopback : public Device {
public:
    explicit Loopback(Kwargs args) : _air(args["air"])
    {
        if (!std::ifstream(_air))
            throw std::runtime_error("no loopback radio found");
        args.emplace("buffer", "4096");
        args.emplace("mtu", args["buffer"]);
        _buffer_samples = std::stoul(args["buffer"]);
        _mtu = std::stoul(args["mtu"]);
        _calls.open(args["calls"]);
        _calls.precision(12);
    }

    size_t getNumChannels(int) const override { return 1; }

    std::vector<std::string> listAntennas(int, size_t) const override { return { "A", "B" }; }
    void setAntenna(int, size_t, const std::string& name) override { note("antenna", name); }

    bool hasGainMode(int direction, size_t) const override { return direction == SOAPY_SDR_RX; }
    void setGainMode(int, size_t, bool automatic) override { note("agc", automatic); }
    Range getGainRange(int, size_t) const override { return { -12, 64 }; }
    void setGain(int, size_t, double gain) override { note("gain", gain); }

    RangeList getFrequencyRange(int, size_t) const override { return { { 70e6, 6e9 } }; }
    double getFrequency(int, size_t) const override { return _frequency; }
    void setFrequency(int, size_t, double frequency, const Kwargs&) override
    {
        note("frequency", _frequency = frequency);
    }

    RangeList getSampleRateRange(int, size_t) const override { return { { 250e3, 20e6 } }; }
    double getSampleRate(int, size_t) const override { return _rate; }
    void setSampleRate(int, size_t, double rate) override
    {
        note("rate", _rate = 40e6 / std::round(40e6 / rate));
    }

    Stream* setupStream(int direction, const std::string& format, const std::vector<size_t>&,
                        const Kwargs&) override
    {
        note("stream", format);
        _file.open(_air, std::ios::binary | (direction == SOAPY_SDR_TX ? std::ios::app : std::ios::in));
        return reinterpret_cast<Stream*>(this);
    }
    void closeStream(Stream*) override { _file.close(); }
    size_t getStreamMTU(Stream*) const override { return _mtu; }
    int activateStream(Stream*, int, long long, size_t) override { return 0; }
    int deactivateStream(Stream*, int, long long) override { return 0; }

    int writeStream(Stream*, const void* const* buffers, size_t offered, int&, long long, long) override
    {
        const auto* samples = static_cast<const Sample*>(buffers[0]);
        const size_t taken = std::min(offered, _buffer_samples - _held.size());
        _held.insert(_held.end(), samples, samples + taken);
        if (_held.size() == _buffer_samples) {
            _file.write(reinterpret_cast<char*>(_held.data()), _held.size() * sizeof(Sample));
            _file.flush();
            _held.clear();
        }
        return taken;
    }

    int readStream(Stream*, void* const* buffers, size_t wanted, int&, long long&, long) override
    {
        _file.clear();
        _file.seekg(_position * sizeof(Sample));
        _file.read(static_cast<char*>(buffers[0]), wanted * sizeof(Sample));
        const size_t count = _file.gcount() / sizeof(Sample);
        _position += count;
        if (count)
            return count;
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
        return SOAPY_SDR_TIMEOUT;
    }

private:
    template <typename Value>
    void note(const char* name, const Value& value)
    {
        _calls << name << ' ' << value << std::endl;
    }

    const std::string _air;
    size_t _buffer_samples, _mtu, _position = 0;
    double _frequency = 0, _rate = 0;
    std::ofstream _calls;
    std::fstream _file;
    std::vector<Sample> _held;
};

const Registry registry(
    "risloop",
    [](const Kwargs& args) { return KwargsList{ args }; },
    [](const Kwargs& args) -> Device* { return new Loopback(args); },
    SOAPY_SDR_ABI_VERSION);

} // namespace
