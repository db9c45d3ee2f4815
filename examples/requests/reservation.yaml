# Two L4 machines for a week. PUT it with another count to resize it in place.
name: l4-serving
kind: reservation
locations: [us-central1-b]
duration: 7d
spec:
  specificReservationRequired: true
  specificReservation:
    count: 2
    instanceProperties: {machineType: g2-standard-8}
