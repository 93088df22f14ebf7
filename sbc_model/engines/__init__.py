"""What runs the network: OpenVINO on a CPU, torch on a GPU."""
