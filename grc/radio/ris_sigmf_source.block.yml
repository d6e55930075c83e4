id: ris_sigmf_source
label: SigMF Source
category: '[RIS]/Radio'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_open
  default: ''

outputs:
- {domain: stream, dtype: complex}

templates:
  imports: from gnuradio import ris
  make: ris.sigmf_source(${path})

documentation: |-
  Plays a SigMF recording once, as fast as the blocks downstream take it.

  File: a .sigmf-meta file or a .sigmf archive, with one channel of complex samples in any format.

  out: complex samples.

file_format: 1
