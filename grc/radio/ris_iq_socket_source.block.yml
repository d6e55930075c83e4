id: ris_iq_socket_source
label: IQ Socket Source
category: '[RIS]/Radio'
flags: [python, throttle]

parameters:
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
  default: 'True'
  options: ['True', 'False']
  option_labels: [Listens, Connects]

outputs:
- {domain: stream, dtype: complex}

templates:
  imports: from gnuradio import ris
  make: ris.iq_socket_source(${address}, ${curve}, ${listen})

documentation: |-
  Receives bare cf32 samples over ZeroMQ, up to 65,536 a message, from an IQ Socket Sink or from GNU Radio's ZMQ PUB Sink with Pass Tags off.

  Address: HOST:PORT of the end that listens.
  CURVE keys: controller.curve from `ris-feedback keys`. Needed for any address but this host's loopback.
  Socket: one end listens and the other connects. Either may start first.

  out: complex samples, for a Burst Receiver.

file_format: 1
