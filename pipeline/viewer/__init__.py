"""The viewer: a result on its slide in a browser, where it can be taught the user's own classes."""
