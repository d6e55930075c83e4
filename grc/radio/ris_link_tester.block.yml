id: ris_link_tester
label: Link Tester
category: '[RIS]/Radio'
flags: [python]

parameters:
- id: frame_format
  label: Frame format
  dtype: raw
  default: frame_format
- id: seed
  label: Seed
  dtype: int
  default: '0'
- id: count
  label: Count
  dtype: int
  default: '0'
- id: print_summary
  label: Print summary
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']

inputs:
- {domain: message, id: in}

outputs:
- {domain: message, id: out, optional: true}

asserts:
- ${ count >= 0 }

templates:
  imports: from gnuradio import ris
  make: ris.link_tester(${frame_format}, ${seed}, ${count}, ${print_summary})

documentation: |-
  Counts frame errors and scores efficiency for the frames of a Link Test Source. It stands in for the Bit Unpacker and the KB Decoder.

  Frame format: a RIS Frame Format variable, with the source's codec settings and key.
  Seed: the same as the source's.
  Count: the number that the source sends, so that frames lost at the start and the end count too. 0 counts from the first frame heard to the last.
  Print summary: when the flowgraph ends.

  in: u8 frames.
  out: f32 radians, for a RIS Phase Sink.

file_format: 1
