id: variable_ris_panel
label: RIS Panel
category: '[RIS]/Setup'
flags: [show_id, python]

parameters:
- id: description
  label: Size, preset or file
  dtype: string
  default: 32x32
- id: direct_path
  label: Direct path
  dtype: bool
  default: 'False'
  options: ['False', 'True']
  option_labels: [As described, Not blocked]
  hide: part

value: ${ ris.load_panel(description, direct_path) }

templates:
  imports: from gnuradio import ris
  var_make: self.${id} = ${id} = ris.load_panel(${description}, ${direct_path})

documentation: |-
  The surface that the channel source, the codec and the sink share.

  Size, preset or file: ROWSxCOLS for an ideal panel, a preset's name, or a .toml description.
  Direct path: if the user also hears the base station directly, the common phase is sent and scored too.

file_format: 1
