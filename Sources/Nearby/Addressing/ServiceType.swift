import NearbyPlatform

/// The name of an application's protocol. Nodes of different types neither find nor accept each other.
///
/// The name is validated on creation. As everywhere in DNS, letter case makes no difference.
public struct ServiceType: Hashable, Sendable, CustomStringConvertible {
  /// The name as given, such as `ferry`.
  public let description: String
  /// The name in lower case, which is the form that is sent to other nodes.
  let lowercased: String

  /// Creates a service type. Throws `.invalidArgument` unless `name` is 1 to 15 of `A-Z`, `a-z`, `0-9` and
  /// `-`, with at least one letter and no leading, trailing or doubled hyphen.
  public init(_ name: String) throws(NearbyError) {
    lowercased = name.lowercased()
    let letters: ClosedRange<UInt8> = UInt8(ascii: "a")...UInt8(ascii: "z")
    let digits: ClosedRange<UInt8> = UInt8(ascii: "0")...UInt8(ascii: "9")
    let words: [ArraySlice<UInt8>] = Array(lowercased.utf8).split(
      separator: UInt8(ascii: "-"), omittingEmptySubsequences: false)
    guard name.utf8.count <= 15, name.allSatisfy(\.isASCII),
      lowercased.utf8.contains(where: letters.contains),
      words.allSatisfy({ !$0.isEmpty && $0.allSatisfy { letters.contains($0) || digits.contains($0) } })
    else {
      throw NearbyError(
        .invalidArgument,
        "\"\(printable(name))\" is not a service type: use 1 to 15 of A-Z, a-z, 0-9 and single inner "
          + "hyphens, with at least one letter.")
    }
    description = name
  }

  /// Types are equal when they differ at most in letter case.
  public static func == (left: ServiceType, right: ServiceType) -> Bool {
    left.lowercased == right.lowercased
  }

  /// Hashes the name without its letter case.
  public func hash(into hasher: inout Hasher) { hasher.combine(lowercased) }

  /// The DNS-SD form of the type, such as `_ferry._tcp`.
  var registration: String { "_\(lowercased)._tcp" }
}
