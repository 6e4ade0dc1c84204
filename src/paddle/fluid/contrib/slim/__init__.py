"""Model compression. Of its parts, only quantization is here."""
