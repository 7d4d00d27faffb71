import Platform

/// A path on this machine, kept as bytes. A string literal makes one.
public typealias LocalPath = Platform.LocalPath
