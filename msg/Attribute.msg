# Released messages never change, so whatever comes later travels as attributes.
string key
string value
