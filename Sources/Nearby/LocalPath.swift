import NearbyPlatform

/// A path on this machine, kept as bytes. A string literal makes one.
public typealias LocalPath = NearbyPlatform.LocalPath
