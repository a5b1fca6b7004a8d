"""ShadowAlpha: its transports, its request budget and the reading of its replies."""
