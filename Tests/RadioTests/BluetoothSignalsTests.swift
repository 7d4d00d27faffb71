import Nearby
import Testing

@testable import NearbyBluetooth

struct BluetoothSignalsTests {
  private let alice = Self.device(1)
  private let bob = Self.device(2)
  private let nonce: [UInt8] = [1, 2, 3]

  private static func device(_ number: UInt8, type: String = "ferry") -> BluetoothSignals {
    BluetoothSignals(id: PeerID(bytes: Array(repeating: number, count: 32))!, type: type)
  }

  private func key(for device: BluetoothSignals, secret: UInt8 = 0) throws -> PairTag.Key {
    try PairTag.Key(
      for: Peer(id: device.id, name: "peer"), sharing: PairSecret(bytes: Array(repeating: secret, count: 32))!
    )
  }

  @Test(arguments: [UInt8(1), 3, 4, 10]) func onlyPairedDevicesRecogniseASign(count: UInt8) throws {
    let signs = try bob.signs(nonce, for: (1...count).map { try key(for: Self.device(10 + $0), secret: $0) })
    #expect(signs.map(\.count) == Array(repeating: 13, count: (Int(count) + 2) / 3))
    for secret in 0...count {
      let key = try key(for: bob, secret: secret)
      #expect(signs.compactMap { alice.nonce(ofSign: $0, from: key) } == (secret == 0 ? [] : [nonce]))
      #expect(signs.allSatisfy { Self.device(1, type: "chat").nonce(ofSign: $0, from: key) == nil })
    }
  }

  @Test func aCallCountsOnlyForItsNonceAndItsPair() throws {
    let call = try alice.call(nonce, salt: [7, 7, 7], to: key(for: bob))
    #expect(try bob.isCall(call, for: nonce, from: key(for: alice)))
    #expect(try !bob.isCall(call, for: [1, 2, 4], from: key(for: alice)))
    #expect(try !bob.isCall(call, for: nonce, from: key(for: alice, secret: 1)))
    #expect(try !alice.isCall(call, for: nonce, from: key(for: bob)))
    #expect(try call.suffix(6) != alice.call(nonce, salt: [7, 7, 8], to: key(for: bob)).suffix(6))
  }

  @Test func aDamagedAnswerIsIgnored() throws {
    let answer = try bob.answer(nonce, psm: 128, to: key(for: alice))
    let key = try key(for: bob)
    #expect(alice.psm(ofAnswer: answer, from: key) == 128)
    for index in answer.indices {
      var changed = answer
      changed[index] ^= 1
      #expect(alice.psm(ofAnswer: changed, from: key) == nil)
      #expect(alice.psm(ofAnswer: Array(answer[..<index]), from: key) == nil)
    }
  }
}
