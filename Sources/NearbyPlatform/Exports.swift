// The file wrappers take a `LocalPath`, so every module that imports them also needs NearbyPaths.
@_exported import NearbyPaths
