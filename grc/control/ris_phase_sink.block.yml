id: ris_phase_sink
label: RIS Phase Sink
category: '[RIS]/Control'
flags: [python]

parameters:
- id: panel
  label: Panel
  dtype: raw
  default: panel

inputs:
- {domain: message, id: in}

outputs:
- {domain: message, id: applied, optional: true}

templates:
  imports: from gnuradio import ris
  make: ris.phase_sink(${panel})

documentation: |-
  Holds the last good pattern.

  Panel: a RIS Panel variable.

file_format: 1
