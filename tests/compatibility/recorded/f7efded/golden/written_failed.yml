# Recorded from f7efded by tests/compatibility/record.py. Never edit it.
done: []
refused: []
saves: 0
applies: []
live: false
failure: {kind: setup, message: 'The firewall at <OPNSENSE_URL> rejects the API key (HTTP 401). Check the key and its secret,
    or make new ones under System: Access: Users.'}
