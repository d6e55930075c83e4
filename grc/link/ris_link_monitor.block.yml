id: ris_link_monitor
label: Link Monitor
category: '[RIS]/Link'
flags: [python]

parameters:
- id: codec
  label: Codec
  dtype: raw
  default: codec
- id: transmit_snr_db
  label: Transmit SNR (dB)
  dtype: real
  default: '130'
  hide: part
- id: print_summary
  label: Print summary
  dtype: bool
  default: 'True'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']

inputs:
- {domain: message, id: sent}
- {domain: message, id: applied}

outputs:
- {domain: message, id: report, optional: true}

templates:
  imports: from gnuradio import ris
  make: ris.link_monitor(${codec}, ${transmit_snr_db}, ${print_summary})

documentation: |-
  Scores a simulation by matching applied patterns with the channels that they were made for. A lost update scores the pattern that the panel still holds.

  Codec: a RIS Codec variable.
  Transmit SNR (dB): the base station's transmit power over the user's noise power, for the achievable rate.
  Print summary: efficiency, bits, NMSE, rate and frame counts, when the flowgraph ends.

  sent: from the Index Packer.
  applied: from the RIS Phase Sink.
  report: for each update, the pattern that the panel then holds, with user, channel, efficiency and lost.

file_format: 1
