"""What crosses the control link: frames, their order, and the radio waveform."""
