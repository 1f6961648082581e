"""What the doctor concludes. Each problem comes with its fix."""
