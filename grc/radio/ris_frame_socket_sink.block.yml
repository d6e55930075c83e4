id: ris_frame_socket_sink
label: Frame Socket Sink
category: '[RIS]/Radio'
flags: [python]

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
  default: 'False'
  options: ['True', 'False']
  option_labels: [Listens, Connects]
- id: wait
  label: Wait (s)
  dtype: real
  default: '1'
  hide: part

inputs:
- {domain: message, id: in}

templates:
  imports: from gnuradio import ris
  make: ris.frame_socket_sink(${address}, ${curve}, ${listen}, ${wait})

documentation: |-
  Sends frames to a controller over ZeroMQ, for a wired control link. While no controller is there they are dropped, so none arrives stale.

  Address: HOST:PORT of the end that listens.
  CURVE keys: base-station.curve from `ris-feedback keys`. Needed for any address but this host's loopback.
  Socket: one end listens and the other connects. Either may start first.
  Wait (s): how long to wait for the other end before the flowgraph starts.

  in: u8 frames.

file_format: 1
