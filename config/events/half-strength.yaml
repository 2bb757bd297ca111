# Every motor loses half of its strength.
events:
  - {at: 5.0, kind: motor, scale: 0.5}
