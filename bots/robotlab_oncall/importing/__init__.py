"""`robotlab oncall import`: a PagerDuty or Opsgenie account becomes a robotlab.toml."""
