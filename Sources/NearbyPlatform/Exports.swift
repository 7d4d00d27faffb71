// Whoever uses the file wrappers needs their paths too.
@_exported import NearbyPaths
