dat_path = []
n_channels_dat = 8
dtype = 'int16'
offset = 0
sample_rate = 30000.0
hp_filtered = False
