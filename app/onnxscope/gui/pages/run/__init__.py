"""The Run page: inputs on the left, results on the right."""
