import NearbyPlatform

/// The service role that serves the page. `WebGateway` implements it in a higher layer, and `PageServer`
/// controls the page through it.
package protocol PageHost: ServiceRole {
  /// The browsers that have the page open.
  var visitors: Watched<[Visitor]> { get }
  /// Turns the page on if it is off. Returns the page's URLs, with the URL that is most likely to work first.
  func open() async throws -> [String]
  /// Turns the page off, which ends every visit and invalidates the page's URL.
  func close() async
}
