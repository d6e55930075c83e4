id: variable_ris_codec
label: RIS Codec
category: '[RIS]/Setup'
flags: [show_id, python]

parameters:
- id: model
  label: Model
  dtype: string
  default: beam
- id: panel
  label: Panel
  dtype: raw
  default: panel
- id: bits
  label: Bits
  dtype: int
  default: '0'
- id: loss_db
  label: Allowed loss (dB)
  dtype: real
  default: '0'
  hide: ${ 'none' if loss_db else 'part' }
- id: bit_price
  label: Price of a bit
  dtype: real
  default: '0'
  hide: ${ 'none' if bit_price else 'part' }
- id: effort
  label: Effort
  dtype: int
  default: '1'
  hide: part

value: ${ ris.load_codec(model, panel, bits or None, loss_db or None, effort, bit_price or None) }

templates:
  imports: from gnuradio import ris
  var_make: |-
    self.${id} = ${id} = ris.load_codec(${model}, ${panel}, ${bits} or None, ${loss_db} or None, ${effort}, ${bit_price} or None)
  callbacks:
  - self.set_${id}(ris.load_codec(${model}, ${panel}, ${bits} or None, ${loss_db} or None, ${effort}, ${bit_price} or None))

documentation: |-
  How phases become indexes and come back. Both ends of a link need the same model and panel.

  Model: a name that `ris-feedback info` lists, such as beam or psfnet-c16-q8, or a model file.
  Panel: a RIS Panel variable.
  Bits: most payload bits of a message. 0 takes the model's own, which is 64 for beam. With beam it may follow a slider.
  Allowed loss (dB): if not 0, each message is as short as this loss of received power allows.
  Price of a bit: if not 0, each message grows for as long as a further bit gains this much efficiency.
  Effort: 1 to 9. More searches for longer.

file_format: 1
