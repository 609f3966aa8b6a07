"""Takes home-insurance claims from filing to payment."""
