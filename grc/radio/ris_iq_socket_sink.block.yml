id: ris_iq_socket_sink
label: IQ Socket Sink
category: '[RIS]/Radio'
flags: [python, throttle]

parameters:
- id: sample_rate
  label: Sample rate
  dtype: real
  default: samp_rate
- id: address
  label: Address
  dtype: string
  default: tcp://127.0.0.1:5730
- id: curve
  label: CURVE keys
  dtype: file_open
  default: ''
  hide: ${ 'none' if curve else 'part' }
- id: listen
  label: Socket
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: [Listens, Connects]
- id: wait
  label: Wait (s)
  dtype: real
  default: '1'
  hide: part

inputs:
- {domain: stream, dtype: complex}

asserts:
- ${ sample_rate > 0 }

templates:
  imports: from gnuradio import ris
  make: ris.iq_socket_sink(${sample_rate}, ${address}, ${curve}, ${listen}, ${wait})

documentation: |-
  Publishes bursts over ZeroMQ as bare cf32 samples, in real time. GNU Radio's ZMQ SUB Source reads them with Pass Tags off.

  Sample rate: samples a second.
  Address: HOST:PORT of the end that listens.
  CURVE keys: base-station.curve from `ris-feedback keys`. Needed for any address but this host's loopback.
  Socket: one end listens and the other connects. Either may start first.
  Wait (s): how long to wait for the other end before the flowgraph starts.

  in: bursts with a packet_len tag, from a Burst Transmitter.

file_format: 1
