import NearbyPlatformHTTP

/// An HTTP error status with a message. The gateways' request handlers throw it, and the server sends it as
/// the response. The client may show the message to its user, so it must be a full sentence that reveals
/// nothing about this machine.
struct Refusal: Error, Equatable {
  let status: Int
  let message: String

  init(_ status: Int, _ message: String) {
    self.status = status
    self.message = message
  }

  /// Uses `error` if it is a `Refusal`, and otherwise a general status 500. The text of any other error is
  /// withheld from the client, because it may contain this machine's paths.
  init(_ error: any Error) {
    self = error as? Refusal ?? Refusal(500, "Ferry could not complete the request.")
  }

  static let notFound = Refusal(404, "There is nothing at this address.")

  var response: HTTPResponse { HTTPResponse(status: status, json: ["message": message]) }
}
