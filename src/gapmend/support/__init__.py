"""What every layer uses: errors, progress, text, settings, threads, workers and SIMD."""
