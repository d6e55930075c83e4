id: ris_burst_transmitter
label: Burst Transmitter
category: '[RIS]/Modem'
flags: [python]

parameters:
- id: frame_format
  label: Frame format
  dtype: raw
  default: frame_format
- id: samples_per_symbol
  label: Samples per symbol
  dtype: int
  default: '4'
- id: amplitude
  label: Peak amplitude
  dtype: real
  default: '0.7'
- id: padding
  label: Padding (samples)
  dtype: int
  default: '0'
  hide: part
- id: length_tag
  label: Length tag
  dtype: string
  default: packet_len
  hide: part

inputs:
- {domain: message, id: in}

outputs:
- {domain: stream, dtype: complex}

asserts:
- ${ 2 <= samples_per_symbol <= 64 }
- ${ 0 < amplitude <= 1 }
- ${ padding >= 0 }

templates:
  imports: from gnuradio import ris
  make: ris.burst_transmitter(${frame_format}, ${samples_per_symbol}, ${amplitude}, ${padding}, ${length_tag})

documentation: |-
  Sends each frame as one burst of pi/2-BPSK: a preamble, a length word and the frame in a rate-1/2 polar code. Nothing comes out between bursts. A live frame that is still waiting gives way to its user's next one.

  Frame format: a RIS Frame Format variable whose frames have at most 512 bytes.
  Samples per symbol: the signal is 1.35 symbol rates wide.
  Peak amplitude: no sample's magnitude passes it.
  Padding: zeros after each burst, counted in its length.
  Length tag: the SDR and IQ socket sinks of [RIS] need packet_len. Give any other sink the same name.

  in: u8 frames.
  out: complex bursts, each with its length in a tag on its first sample.

file_format: 1
