//! What the work-items of a subgroup do together.

use trilby_ir::Constant;
use trilby_ir::subgroup::{Exchange, SIDE};

use super::code::Step;
use super::datum::Datum;
use super::fragments::share;
use super::machine::Machine;

/// Takes `step`, at which all of `lanes` wait.
pub(super) fn exchange(lanes: &mut [Machine], step: &Step, exchange: Exchange) {
    let values: Vec<_> = lanes.iter().map(|lane| lane.scalar(step, 0)).collect();
    let results = exchange.apply(&values, |lane| lanes[lane].scalar(step, 1).as_int() as i32);
    for (lane, result) in lanes.iter_mut().zip(results) {
        lane.set(step, Datum::Scalar(result));
    }
}

/// The same for a product of fragments. Each sum takes its terms in order.
pub(super) fn multiply(lanes: &mut [Machine], step: &Step) {
    let [left, right, sum] = [0, 1, 2].map(|operand| {
        let mut matrix = [[0.0; SIDE as usize]; SIDE as usize];
        for (lane, machine) in (0..).zip(&*lanes) {
            for ([row, column], held) in share(lane).zip(machine.get(step, operand).leaves()) {
                matrix[row as usize][column as usize] = held.as_float() as f32;
            }
        }
        matrix
    });
    for (lane, machine) in (0..).zip(lanes) {
        let results =
            share(lane).map(|cell| cell.map(|index| index as usize)).map(|[row, column]| {
                let terms =
                    left[row].iter().zip(&right).map(|(factor, right)| factor * right[column]);
                Constant::from(terms.fold(sum[row][column], |sum, term| sum + term))
            });
        machine.set(step, Datum::Aggregate(results.collect()));
    }
}
