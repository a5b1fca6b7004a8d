"""What runs the ticks: systemd units and crontab lines."""
