"""What each analyst is shown. Nothing here lets through data from after the analysis date."""
