# Every motor loses a quarter of its strength.
events:
  - {at: 5.0, kind: motor, scale: 0.75}
