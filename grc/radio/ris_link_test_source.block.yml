id: ris_link_test_source
label: Link Test Source
category: '[RIS]/Radio'
flags: [python, throttle]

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
- id: rate
  label: Rate (1/s)
  dtype: real
  default: '100'

outputs:
- {domain: message, id: out}

asserts:
- ${ count >= 0 }
- ${ rate >= 0 }

templates:
  imports: from gnuradio import ris
  make: ris.link_test_source(${frame_format}, ${seed}, ${count}, ${rate})
  callbacks:
  - set_rate(${rate})

documentation: |-
  Sends a seeded sequence of frames, from which a Link Tester measures the link with no back channel.

  Frame format: a RIS Frame Format variable.
  Seed: the same as the tester's.
  Count: the flowgraph ends after this many frames. 0 never ends.
  Rate (1/s): 0 fills the link. No frame is skipped if the link is slower.

  out: u8 frames.

file_format: 1
