/// A download that a sending command offers on a visitor's page. It holds only a token and a state: the page
/// fetches the names and the content from the sending command.
package struct Handout: Codable, Equatable, Sendable {
  package enum State: String, Codable, Sendable { case offered, downloading, delivered, declined, withdrawn }

  /// The secret token in the download's URL, which also identifies the handout.
  let link: String
  package var state: State = .offered
  /// The indices of the items that the visitor has downloaded.
  package var taken: [Int] = []

  package init(link token: String) { link = token }

  var isOpen: Bool { state == .offered || state == .downloading }
}
