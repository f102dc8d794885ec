from .analysis import Analysis as Analysis
from .analysis import analysis_page as analysis_page
from .html import render as render
from .page import Page as Page
