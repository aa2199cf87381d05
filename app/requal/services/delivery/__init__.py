"""All that Requal sends: results, alerts, notices and pushed assignments."""
