import Nearby

extension Node {
  /// Listens on `port`, or on any free port if `port` is in use. Returns the port that was bound.
  @discardableResult
  package func listen(preferring port: UInt16) throws -> UInt16 {
    do {
      return try listen(port: port)
    } catch let error as NearbyError where error.code == .portInUse {
      return try listen(port: 0)
    }
  }
}
