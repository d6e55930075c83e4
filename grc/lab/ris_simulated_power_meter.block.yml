id: ris_simulated_power_meter
label: Simulated Power Meter
category: '[RIS]/Lab'
flags: [python]

parameters:
- id: panel
  label: Panel
  dtype: raw
  default: panel
- id: snr_db
  label: SNR (dB)
  dtype: real
  default: '40'
- id: jitter_db
  label: Jitter (dB)
  dtype: real
  default: '0'
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part

inputs:
- {domain: message, id: in}
- {domain: message, id: channel}

outputs:
- {domain: message, id: out}

asserts:
- ${ jitter_db >= 0 }

templates:
  imports: from gnuradio import ris
  make: ris.simulated_power_meter(${panel}, ${snr_db}, ${jitter_db}, ${seed})

documentation: |-
  Stands in for the user's receiver, so that a Beam Sweep can be tried without hardware.

  Panel: a RIS Panel variable. If it has a direct path, the meter hears that too.
  SNR (dB): the power that ideal phases would deliver, over the receiver's noise. A reading is one sample.
  Jitter (dB): the standard deviation of an error added to each reading.
  Seed: the same seed gives the same noise.

  in: f32 patterns, from the RIS Phase Sink's port applied.
  channel: c32, from any channel source. User 0's newest counts.
  out: the pattern with power_db, for a Beam Sweep, and with channel and efficiency, for a RIS Live View.

file_format: 1
