id: ris_frame_socket_source
label: Frame Socket Source
category: '[RIS]/Radio'
flags: [python, throttle]

parameters:
- id: frame_format
  label: Frame format
  dtype: raw
  default: frame_format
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
- id: live
  label: Slow panel gets
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: [Newest pattern, Every pattern]
  hide: part

outputs:
- {domain: message, id: out}

templates:
  imports: from gnuradio import ris
  make: ris.frame_socket_source(${frame_format}, ${address}, ${curve}, ${listen}, ${live})

documentation: |-
  Receives frames from a base station over ZeroMQ. Only their bytes cross the link.

  Frame format: a RIS Frame Format variable. It limits the size of a message.
  Address: HOST:PORT of the end that listens.
  CURVE keys: controller.curve from `ris-feedback keys`. Needed for any address but this host's loopback.
  Socket: one end listens and the other connects. Either may start first.
  Slow panel gets: the newest pattern of each user, or every pattern, which makes the link wait.

  out: u8 frames, for a Bit Unpacker.

file_format: 1
