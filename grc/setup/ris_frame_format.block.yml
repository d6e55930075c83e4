id: variable_ris_frame_format
label: RIS Frame Format
category: '[RIS]/Setup'
flags: [show_id, python]

parameters:
- id: codec
  label: Codec
  dtype: raw
  default: codec
- id: key_file
  label: Key file
  dtype: file_open
  default: ''
  hide: ${ 'none' if key_file else 'part' }
- id: bare
  label: Framing
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: [Header and CRC, Bare]

value: ${ ris.FrameFormat(codec, ris.read_key(key_file), bare) }

templates:
  imports: from gnuradio import ris
  var_make: self.${id} = ${id} = ris.FrameFormat(${codec}, ris.read_key(${key_file}), ${bare})

documentation: |-
  What packer, modem and unpacker agree on. Header and CRC add 40 bits, and the CRC also covers the model and the panel.

  Codec: a RIS Codec variable.
  Key file: a shared key from `ris-feedback keys`, which authenticates frames. Empty for none.
  Framing: a bare frame is its payload alone. It is for studying raw bit errors, since damaged frames are then applied.

file_format: 1
