import FerryHome
import Testing

@testable import ferry

struct LogRedactionTests {
  private let transfer = TransferStatus(
    id: "a1", direction: .incoming, name: "open sesame",
    peer: Device(id: DeviceID(visitor: "1a2b3c4d"), name: "iPhone"))

  @Test func aTextLosesItsTitleTooAndAFileKeepsItsName() {
    func line(text: String?) -> String {
      Event.received(transfer, paths: [], text: text).withoutText.jsonLines.map(\.line).joined()
    }
    #expect(!line(text: "open sesame, said he").contains("sesame"))
    #expect(line(text: nil).contains("sesame"))
  }

  @Test func onlyTheTokenOfALinkGoes() {
    let token = "0123456789abcdefghjkmnpqrs"
    #expect(
      "é http://[fd00::1]:80/\(token), \"http://10.0.0.1:23780/\(token)\"".withoutURLTokens
        == "é http://[fd00::1]:80/(not logged), \"http://10.0.0.1:23780/(not logged)\"")
    for text in ["", "http://", "http://host/short", "/a/b/c/\(token)"] {
      #expect(text.withoutURLTokens == text)
    }
  }
}
