"""Each handler authorises, validates, calls one function and renders."""
