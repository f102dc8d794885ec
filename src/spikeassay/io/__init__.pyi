from .phy_params import PhyParams as PhyParams
from .phy_params import read_params as read_params
from .source import read as read
from .text import read_table as read_table
