"""All Ultralytics glue. The start-up hook lives here, so this file imports nothing."""
