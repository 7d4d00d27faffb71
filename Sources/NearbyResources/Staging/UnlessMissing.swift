import NearbyPlatform

/// Runs `body`, and returns nil if it throws because a file is missing. Another program may have removed a
/// staged entry, which the inspection before the commit then detects.
@discardableResult
func unlessMissing<Result>(_ body: () throws -> Result?) throws -> Result? {
  do {
    return try body()
  } catch let error as SystemError where error.isMissing {
    return nil
  }
}
