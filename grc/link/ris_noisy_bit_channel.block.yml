id: ris_noisy_bit_channel
label: Noisy Bit Channel
category: '[RIS]/Link'
flags: [python]

parameters:
- id: ber
  label: Bit error rate
  dtype: real
  default: '0.001'
- id: frame_loss
  label: Frame loss
  dtype: real
  default: '0'
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part

inputs:
- {domain: message, id: in}

outputs:
- {domain: message, id: out}

asserts:
- ${ 0 <= ber <= 1 }
- ${ 0 <= frame_loss <= 1 }

templates:
  imports: from gnuradio import ris
  make: ris.noisy_bit_channel(${ber}, ${frame_loss}, ${seed})
  callbacks:
  - set_ber(${ber})
  - set_frame_loss(${frame_loss})

documentation: |-
  Stands in for a control link, without a waveform.

  Bit error rate: the probability that each bit is inverted.
  Frame loss: the probability that a frame does not arrive at all.
  Seed: the same seed gives the same errors.

  in, out: u8 frames.

file_format: 1
