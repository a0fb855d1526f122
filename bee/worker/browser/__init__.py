"""The browser and stealth engines. Chromium renders; every request is made by Bee."""
