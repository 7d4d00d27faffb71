import FerryTestSupport
import Testing

@testable import FerryHome
@testable import FerryKit

struct PeerQueryTests {
  @Test(arguments: [("", nil), ("@10.0.0.2", "10.0.0.2:23779"), ("@[fe80::2%eth0]:7", "[fe80::2%eth0]:7")])
  func aFullIDPinsTheKey(suffix: String, expected: String?) throws {
    let id = try newDeviceID()
    guard case .pinned(id, expected) = try PeerQuery(id.text.lowercased() + suffix).form else {
      throw TestFailure("not pinned to \(expected ?? "discovery")")
    }
  }

  @Test(arguments: [" ", "\n", "\r\n", "-\n  ", "\u{A0}"], ["", "\r", " @ 10.0.0.2\r\n"])
  func anIDMayHaveSpacesAndLineBreaks(separator: String, suffix: String) throws {
    let id = try newDeviceID()
    let typed = " " + id.text.split(separator: "-").joined(separator: separator) + suffix
    guard case .pinned(id, let address) = try PeerQuery(typed).form else { throw TestFailure("not pinned") }
    #expect(address == (suffix.contains("@") ? "10.0.0.2:23779" : nil))
  }

  @Test func aLongNameWithSpacesIsStillAName() throws {
    let name = "the old laptop that stands under the stairs in the hallway"
    guard case .word(name) = try PeerQuery(name + "\r").form else { throw TestFailure("not a name") }
  }

  @Test func aDamagedIDOrAddressIsAUsageErrorAndNotAName() async throws {
    let id = try newDeviceID().text
    for text in [String(id.dropLast()), id + "@", id + "@host:99999", "", "localsend:"] {
      #expect(try await failure { try PeerQuery(text) }.status == .usage)
    }
  }

  @Test func aLocalSendFingerprintPinsTheCertificate() throws {
    let expected = DeviceID(kind: .localsend, text: String(repeating: "AB", count: 32))
    guard case .pinned(expected, nil) = try PeerQuery("LocalSend:" + expected.text.lowercased()).form else {
      throw TestFailure("not pinned")
    }
  }
}
