id: ris_channel_to_phase
label: Channel to Phase
category: '[RIS]/Coding'
flags: [python]

parameters:
- id: panel
  label: Panel
  dtype: raw
  default: panel

inputs:
- {domain: message, id: in}

outputs:
- {domain: message, id: out}

templates:
  imports: from gnuradio import ris
  make: ris.channel_to_phase(${panel})

documentation: |-
  Finds the phases that add all cells in phase at the receiver: minus the angle of the cascaded channel, turned onto the direct path if the panel has one.

  Panel: a RIS Panel variable.

  in: c32 cascaded channel, one value a cell, row by row.
  out: f32 radians. The channel goes along in the metadata, so that the encoder can weigh the cells.

file_format: 1
