"""Speed, accuracy and calibration studies; too long for the test suite."""
