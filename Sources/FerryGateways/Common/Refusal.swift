import NearbyPlatformHTTP

/// An HTTP error status, with a sentence that the other device may show to its user.
struct Refusal: Error, Equatable {
  let status: Int
  let message: String

  init(_ status: Int, _ message: String) {
    self.status = status
    self.message = message
  }

  /// Other errors may name this machine's paths, which are not a client's business.
  init(_ error: any Error) {
    self = error as? Refusal ?? Refusal(500, "Ferry could not complete the request.")
  }

  static let notFound = Refusal(404, "There is nothing at this address.")

  var response: HTTPResponse { HTTPResponse(status: status, json: ["message": message]) }
}
