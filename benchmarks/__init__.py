"""Speed and calibration measurements of envtax itself."""
