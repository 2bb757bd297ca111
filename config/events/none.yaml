events: []
