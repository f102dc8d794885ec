"""The default merge, whose steps consult trained networks."""
